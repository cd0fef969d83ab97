giz_add_shipped_plugin(cpu)
