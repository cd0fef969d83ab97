giz_add_shipped_plugin(hip)
