"""Public formulas, and how their catalogs are compiled and compared."""
