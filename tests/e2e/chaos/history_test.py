"""The checker passes a sound journal, and finds each way of spoiling it."""

import unittest

from history import History

SOUND = """spawn c0 1 m 1
born p1 m 0 1 host0
born p2 m 1 1 host1
done c0 1 ok
cast c0 2 m 0 2
cast c0 3 m 0 1
call c0 4 m 0 1
got p1 c0 2
got p1 c0 3
got p1 c0 4
reply c0 4 0 ok
fault SIGKILL p2
heard c0 7 m 1 1 killed
born p3 m 1 2 host1
flush c0 5
done c0 5 ok
call c0 6 m 0 1
fault kill service
fault start service
reply c0 6 0 outcome_unknown
call c0 7 m 1 1
2000-01-01T00:00:00Z milkweedd info: host host1 left: it has been silent for 3 s
reply c0 7 1 host_lost
call c0 8 m 1 1
reply c0 8 1 host_lost
stop c0 9 m
ended p1
done c0 9 ok
"""

# The promise that is broken, what is replaced, and with what.
FORGERIES = [
    ("once", "got p1 c0 4\n", "got p1 c0 4\ngot p1 c0 4\n"),
    ("once", "born p3 m 1 2", "born p3 m 1 1"),
    ("once", "flush c0 5\n", "heard c0 7 m 1 1 killed\nflush c0 5\n"),
    ("order", "got p1 c0 2\ngot p1 c0 3\n", "got p1 c0 3\ngot p1 c0 2\n"),
    ("sent", "got p1 c0 3\n", "got p1 c0 3\ngot p2 c0 3\n"),
    ("applied", "got p1 c0 3\n", ""),
    ("applied", "got p1 c0 4\n", ""),
    ("applied", "flush c0 5\n", "cast c0 20 m 1 1\ncast c0 21 m 1 1\ngot p3 c0 21\nflush c0 5\n"),
    ("ends", "reply c0 4 0 ok\n", ""),
    ("ends", "done c0 9 ok\n", ""),
    ("cause", "fault SIGKILL p2\n", ""),
    ("cause", "fault kill service\nfault start service\n", ""),
    ("cause", "host host1 left", "host host2 left"),
    ("cause", "done c0 9 ok", "done c0 9 internal"),
    ("revived", "reply c0 8 1 host_lost", "got p3 c0 8\nreply c0 8 1 ok"),
    ("wrong", "ended p1\n", "ended p1\nwrong waited in vain until no process was left\n"),
]


def broken(journal):
    return {promise for promise, _ in History(journal.splitlines()).problems}


class Checker(unittest.TestCase):
    def test_a_sound_journal_passes(self):
        self.assertEqual(broken(SOUND), set())

    def test_each_forgery_is_found(self):
        for promise, old, new in FORGERIES:
            with self.subTest(old=old, new=new):
                self.assertIn(promise, broken(SOUND.replace(old, new)))


if __name__ == "__main__":
    unittest.main()
