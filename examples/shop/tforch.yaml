# This file marks the root. Nothing else in it is needed for this estate.
version: 1
