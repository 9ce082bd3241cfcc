include(PlainLibrary)
find_plain_library(Utf8Proc utf8proc.h utf8proc)
