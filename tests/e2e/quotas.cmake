# The tests of quotas and of the queue.
mw_test(quotas SOURCES quotas_test.c LIBRARIES mw_test_wire)
