# This file marks the root. Nothing else in it is needed for this repository.
version: 1
