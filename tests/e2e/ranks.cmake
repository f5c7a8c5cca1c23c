# The tests of ranks that die or stick in a collective.
