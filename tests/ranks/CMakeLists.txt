# By itself the program is a group of one. The script starts it under each launcher.
giz_add_tests(ranks program LINK giz::tensor)
add_dependencies(test_ranks giz_plugin_cpu)

giz_add_script_test(ranks.mpi launchers.py Mpi)
giz_add_script_test(ranks.rccl launchers.py Rccl)
giz_add_script_test(ranks.nccl launchers.py Nccl)
set_tests_properties(ranks.nccl PROPERTIES LABELS gpu)
