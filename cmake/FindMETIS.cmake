include(PlainLibrary)
find_plain_library(METIS metis.h metis)
