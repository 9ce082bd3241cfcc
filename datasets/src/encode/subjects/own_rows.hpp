#pragma once

#include "datasets/src/data/joined_tables.hpp"

namespace graft {

/// A dated pair may be a vertex too, as a review is that names its author and its product. Lets such *own rows* come
/// about just after the label: the vertices of exactly its time that join its two ends, alone or through each other.
void delay_own_rows(const Subjects& pairs, JoinedTables& tables);

}  // namespace graft
