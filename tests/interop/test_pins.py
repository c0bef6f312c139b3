import json
import unittest

from install import HERE


class Locks(unittest.TestCase):
    def test_every_package_has_a_version(self) -> None:
        # npm leaves it out for an optional package that it could not fetch, and then fails on it.
        locks = list(HERE.glob("pins/*/package-lock.json"))
        self.assertTrue(locks)
        for lock in locks:
            packages = json.loads(lock.read_text())["packages"]
            bare = [name for name, it in packages.items() if name and "version" not in it]
            self.assertEqual(bare, [], lock)
