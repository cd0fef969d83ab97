giz_add_script_test(bench.cuda cuda.py)
