giz_add_script_test(docs manual.py)
