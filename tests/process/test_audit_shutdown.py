"""`gracewell audit --shutdown`, and boots, on made-up journals."""

import harness
from journals import IDS, SECOND, Case, Host, Run, make_id, process, store


class Shutdowns(Case):
    def ask(self):
        """Numbers the job of the goal, which comes before those of all the stops."""
        self.job = self.host.number()
        self.host.serial += 2

    def reach(self, goal="reboot"):
        for offset, name in enumerate(("shutdown", "final"), 1):
            Run(self.host, f"{name}.target").manager("started", JOB_ID=self.job + offset)
        Run(self.host, f"{goal}.target").manager("started", JOB_ID=self.job)

    def quick_shutdown(self, name, goal="reboot"):
        run = Run(self.host, name).start()
        self.ask()
        run.stopping().wait(SECOND).end()
        self.reach(goal)

    def chain(self, *words):
        [shutdown] = self.runs("--shutdown", *words)
        return [(step["unit"], round(step["duration_usec"] / SECOND)) for step in shutdown["chain"]]

    def test_the_chain_leads_to_the_process(self):
        self.service("earlier").whole(99 * SECOND)
        scope, web, chance, db, home = (self.service(name).start() for name in (
            "session-7.scope", "web", "chance", "db", "home.mount"))
        self.ask()
        scope.stopping()
        web.stopping().wait(SECOND).end().wait(89 * SECOND)
        scope.line("Stopping timed out. Killing.")
        scope.line("Killing process 77 (rsync) with signal SIGKILL.").end("timeout")
        chance.stopping().end()
        db.stopping().wait(20 * SECOND).end()
        self.service("backup").manager("starting").wait(10 * SECOND).manager("started")
        home.stopping().manager("stopped", JOB_RESULT="failed")
        self.reach()
        self.host.reboot()
        self.host.log(MESSAGE="Linux version 6")

        self.assertEqual(self.chain(),
                         [("session-7.scope", 90), ("db.service", 20), ("backup.service", 10)])
        [found] = self.runs("--shutdown", "-b", "-1")
        self.assertEqual((found["goal"], found["complete"], found["duration_usec"] // SECOND,
                          found["downtime_usec"] // SECOND, len(found["steps"])),
                         ("reboot", True, 120, 50, 6))
        self.assertEqual(found["chain"][0]["killed"], [{"pid": 77, "command": "rsync"}])
        result = self.audit("--shutdown", "--check")
        self.assert_exit(result, 1, "not clean: 2 of 6 steps")
        self.assertRegex(result.stdout, (
            r"^The reboot of alpha at .* took 2min.\n"
            r"It waited longest, 1min 30s, for session-7.scope: rsync \(TimeoutStopSec=\).\n"
            r"The next boot began 50s after that.\n\nWAITED FOR .*\n"
            r"session-7.scope +1min 30s  █{24}·{8}  timeout .*\n"
            r"db.service +20s  ·{23,24}█{5,6}·{3}  clean .*\n"
            r"backup.service \(start\) .*\n\nMEANWHILE\nhome.mount .* failed"))

    def test_a_users_manager_is_followed_to_the_users_unit(self):
        manager, other = self.service("user@1000").start(), self.service("sync", 1001).start()
        slow, quick = (self.service(name, 1000).start() for name in ("app-1.scope", "quick"))
        self.ask()
        manager.stopping()
        other.stopping()
        slow.stopping()
        quick.stopping().end().wait(30 * SECOND)
        slow.end()
        other.end()
        manager.end()
        self.reach()
        self.assertEqual(self.chain(), [("user@1000.service", 30), ("app-1.scope", 30)])
        self.assertIn("for app-1.scope of UID 1000.", self.audit("--shutdown").stdout)
        self.assertEqual(self.column("trigger", "--uid=1000"), 2 * ["shutdown"])

    def test_a_shutdown_that_was_cut_short(self):
        stuck, done = self.service("stuck").start(True), self.service("done").start()
        self.host.log(**process(9, 0, "logind", "systemd-logind.service"),
                      MESSAGE_ID=IDS["shutdown"], SHUTDOWN="power-off")
        stuck.stopping(True).hook("flush", SECOND, None)
        done.stopping().wait(SECOND).end().wait(60 * SECOND).say("the last entry")
        self.assertEqual(self.chain(), [("stuck.service", 62)])
        self.assertRegex(self.audit("--shutdown").stdout,
                         r"power-off .* had taken 1min 2s where the journal ends.\n"
                         r".*stuck.service: flush(.*\n)+stuck.service +1min 2s\+")

    def test_a_stop_that_landed_on_a_start_and_timed_out(self):
        job, web = self.service("job").manager("starting"), self.service().start()
        self.ask()
        web.stopping().end().wait(90 * SECOND)
        job.line("State 'stop-sigterm' timed out. Killing.").end("timeout")
        self.reach()
        self.assertEqual(self.chain(), [("job.service", 90)])

    def test_which_shutdown(self):
        self.quick_shutdown("first")
        self.host.reboot()
        self.quick_shutdown("soft", "soft-reboot")
        self.quick_shutdown("second")
        self.host.reboot()
        self.service("crashed").start()
        self.host.reboot()
        self.service("now").start()
        self.assertEqual(self.chain(), [("second.service", 1)])
        self.assertEqual(self.chain("-b", "1"), [("first.service", 1)])
        self.assert_exit(self.audit("--shutdown", "--check"), 0, "a later boot ended with no")
        self.assert_exit(self.audit("--shutdown", "-b", "-1"), 2, "that boot has no shutdown")

    def test_each_machine_has_its_own(self):
        self.quick_shutdown("web")
        self.save()
        self.host = Host("beta")
        self.quick_shutdown("db", "poweroff")
        self.assertEqual({each["host"]: each["goal"] for each in self.runs("--shutdown")},
                         {"alpha": "reboot", "beta": "poweroff"})

    def test_text_from_the_journal_stays_text(self):
        self.host.name = b"a\033[2J\n"
        scope = self.service("a.scope").start()
        self.ask()
        scope.stopping().wait(SECOND)
        scope.line("", MESSAGE=b"a.scope: Killing process 5 (\033]0;\xff\n) with signal SIGKILL.")
        scope.end()
        self.reach()
        for words in ("--shutdown", "--shutdown --json", "--last"):
            text = self.audit(*words.split()).stdout
            self.assertRegex(text, r"x1b\]0;")
            self.assertTrue(all(line.isprintable() for line in text.split("\n")), text)


class Boots(Case):
    def test_boots_that_begin_under_a_temporary_machine_id(self):
        real = self.host.machine
        for name in "abc":
            self.host.reboot()
            self.host.machine = make_id(name)
            run = self.service(name).start()
            self.host.machine = real
            run.stopping().end()
            self.save()
        self.expect("-b", "-1", unit="b.service", verdict="clean", machine_id=real)

    def test_damage_in_one_boot_does_not_spoil_another(self):
        self.service("early", 1000).start().stopping().end()
        self.save()
        self.host.reboot()
        for _ in range(20):
            self.service("late", 1000).start().stopping().end()
        path = store(self.folder / "damaged.journal", self.host.data())
        self.host.entries.clear()
        whole = path.read_bytes()
        end = len(whole.rstrip(b"\0"))
        path.write_bytes(whole[:end - 2000] + bytes(len(whole) - end + 2000))
        self.assertEqual({(run["unit"], run["verdict"]) for run in self.runs("--user")[:5]},
                         {("early.service", "clean"), ("late.service", "unknown")})


if __name__ == "__main__":
    harness.main()
