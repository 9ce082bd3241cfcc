include(PlainLibrary)
find_plain_library(LibZip zip.h zip)
