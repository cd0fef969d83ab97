// A sound library that is no plugin.
extern "C" int giz_test_unrelated_function() { return 0; }
