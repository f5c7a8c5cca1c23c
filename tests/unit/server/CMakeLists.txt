mw_test(lane SOURCES lane_test.c LIBRARIES mw_channel)
mw_test(gather SOURCES gather_test.c LIBRARIES mw_decisions)
mw_test(mailbox SOURCES mailbox_test.c LIBRARIES mw_mailbox)
mw_test(placement SOURCES placement_test.c LIBRARIES mw_decisions)
