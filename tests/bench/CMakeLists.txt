giz_add_script_test(bench.cuda cuda.py)
giz_add_script_test(bench.cpu cpu.py)
