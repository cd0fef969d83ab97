// A plugin that links a library which the loader will not find.
extern "C" int giz_test_unrelated_function();
extern "C" int giz_plugin_entry() { return giz_test_unrelated_function(); }
