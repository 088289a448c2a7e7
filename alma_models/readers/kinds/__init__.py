"""From a long table to each kind's record. A kind's module is a `KindReader`."""
