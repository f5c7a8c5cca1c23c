# The tests of identities, permissions and limits.
