include(PlainLibrary)
find_plain_library(xxHash xxhash.h xxhash)
