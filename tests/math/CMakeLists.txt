giz_add_tests(math . LINK giz::codegen
  # Its reference is the C library in long double, and mingw-w64's is far off.
  NOT_ON_WINDOWS MathInF64.EachFunctionIsWithinItsLimit)
