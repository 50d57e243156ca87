"""`gracewell audit` on journals of made-up hosts: verdicts, trust and selection."""

import random

import harness
from journals import EPOCH, IDS, SECOND, Case, Host, Run, audit, make_id, process, store


class Verdicts(Case):
    def test_a_power_cut_is_unknown_and_names_the_hook(self):
        self.service().start(True).stopping(True).hook("flush", 500, None)
        self.host.reboot()
        self.host.log(MESSAGE="Linux version 6")
        self.expect(verdict="unknown", culprit="flush", stop_usec=None, ended_usec=None)

    def test_an_open_run_is_running_only_in_the_last_boot_and_with_no_successor(self):
        self.service("old").start()
        self.host.reboot()
        self.service().start()
        self.service().start()
        self.assertEqual(self.column("verdict"), ["unknown", "unknown", "running"])

    def test_stopped_does_not_mean_clean(self):
        self.service().start().stopping().manager("stopped", JOB_RESULT="done")
        self.expect(verdict="unknown")

    def test_a_clean_exit_record_needs_the_system_managers_word(self):
        self.service().start(True).stopping(True).exit()
        self.expect(verdict="unknown")

    def test_the_managers_success_does_not_clear_a_cleanup_that_never_ended(self):
        self.service().start(True).stopping(True).hook("flush", 500, None).end()
        self.expect(verdict="unknown", culprit="flush")

    def test_the_managers_success_does_not_clear_a_failed_hook(self):
        self.service().start(True).stopping(True).exit("failed", HOOK="flush").end()
        self.expect(verdict="failed", culprit="flush")

    def test_a_crash_after_a_clean_exit_record_is_a_crash(self):
        self.service().start(True).stopping(True).exit().end("core-dump", "dumped", 11)
        self.expect(verdict="crashed", culprit="SIGSEGV", reason="signal")

    def test_an_outcome_of_a_later_release_is_unknown(self):
        self.service().start(True).stopping(True).exit("postponed", NEW_FIELD="x").end()
        self.expect(verdict="unknown")

    def test_the_oom_killer_counts_only_if_it_ended_the_run(self):
        self.service().start().manager("out-of-memory").end("oom-kill", "killed", 9, None)
        self.service().start().manager("out-of-memory").end("signal", "killed", 9, None)
        self.service().start().manager("out-of-memory").stopping().end()
        self.assertEqual(self.column("verdict"), ["oom", "oom", "clean"])

    def test_what_the_manager_says_after_the_end_changes_nothing(self):
        run = self.service().start().end(job=None)
        ended = self.host.now
        self.host.now += 100 * SECOND
        run.manager("started", MESSAGE="web.service was skipped because of an unmet condition")
        run.manager("failure", UNIT_RESULT="resources")
        run.manager("stopped", JOB_TYPE="stop", JOB_RESULT="done")
        self.expect(verdict="clean", trigger="self", ended_usec=ended)
        self.assertEqual(self.runs("--since", f"@{ended // SECOND + 50}"), [])

    def test_logind_announces_a_shutdown(self):
        self.service().start().stopping().end()
        system, user = self.service().start(), self.service(uid=1000).start()
        self.host.log(**process(9, 0, "logind", "systemd-logind.service"),
                      MESSAGE_ID=IDS["shutdown"])
        system.stopping().end()
        user.stopping().end()
        self.service("after-soft-reboot").start().stopping().end()
        self.assertEqual(self.column("trigger"), ["stop", "shutdown", "stop"])
        self.expect("--user", trigger="shutdown")

    def test_suppression_takes_away_the_proof_for_a_user_service(self):
        self.service(uid=1000).start().stopping().end()
        self.host.log(_TRANSPORT="driver", MESSAGE_ID=IDS["dropped"], N_DROPPED=7,
                      MESSAGE="Suppressed 7 messages from user@1000.service")
        self.expect("--user", verdict="unknown", suppressed=7)

    def test_records_in_two_files_count_once(self):
        self.service().whole()
        store(self.folder / "copy.journal", self.host.data())
        self.assertEqual([len(hooks) for hooks in self.column("hooks")], [1])


class Trust(Case):
    OTHER = process(666, 1000, "other", "other.service")

    def test_only_pid_1_speaks_for_a_system_unit(self):
        run = self.service().start()
        user_manager = {**process(900, 1000, "systemd", "user@1000.service"),
                        "_SYSTEMD_USER_UNIT": "init.scope", "_SYSTEMD_OWNER_UID": 1000}
        for sender in (self.OTHER, {**self.OTHER, "_UID": 0}, user_manager, {"_PID": None}):
            run.manager("success", **sender)
            self.service("invented").manager("started", **sender)
        run.end("signal", "killed", 9)
        self.expect(unit="web.service", verdict="killed")
        self.assertEqual(self.runs("--user"), [])

    def test_only_a_users_manager_speaks_for_that_users_units(self):
        run = self.service(uid=1000).start()
        run.manager("failure", UNIT_RESULT="timeout", _SYSTEMD_USER_UNIT="other.service")
        run.manager("failure", UNIT_RESULT="timeout", _UID=1001, _SYSTEMD_OWNER_UID=1001)
        run.manager("failure", UNIT_RESULT="timeout", _SYSTEMD_OWNER_UID=1001)
        run.stopping().end()
        self.expect("--uid=1000", verdict="clean")

    def test_a_user_service_with_a_system_services_name_and_id_stays_the_users(self):
        run = self.service().start(True).stopping(True)
        twin = self.service(uid=1000)
        twin.id, twin.pid = run.id, run.pid
        twin.exit("forced")
        run.exit().end()
        self.expect(verdict="clean")

    def test_another_unit_cannot_write_a_runs_records(self):
        run = self.service().start(True).stopping(True)
        run.exit("forced", {**self.OTHER, "_SYSTEMD_INVOCATION_ID": make_id(0)})
        run.exit().end()
        self.expect(unit="web.service", verdict="clean")
        self.expect("web", verdict="clean")

    def test_a_record_with_no_unit_counts_only_from_the_same_process(self):
        bare = {"_SYSTEMD_UNIT": None, "_SYSTEMD_INVOCATION_ID": None}
        for sender in ({}, {"_PID": 666}, {"_UID": 1000}):
            run = self.service().start(True).stopping(True)
            run.exit("timeout", bare | sender).end("exit-code")
        late = self.service().start(True).stopping(True).end("exit-code")
        self.host.now += 10 * SECOND
        late.exit("timeout", bare)
        self.service("invented").exit("clean", bare)
        for words in ((), ("web", "invented")):
            self.assertEqual(self.column("verdict", *words), ["timeout"] + 3 * ["failed"])

    def test_a_last_record_stamped_with_the_next_invocation_goes_to_its_own(self):
        first, second = self.service().start(True).stopping(True), self.service()
        first.exit("forced", {"_SYSTEMD_INVOCATION_ID": second.id}).end("exit-code")
        second.whole()
        self.assertEqual(self.column("verdict"), ["forced", "clean"])

    def test_other_processes_of_the_unit_do_not_give_the_verdict(self):
        run = self.service().manager("starting")
        run.exit("failed", {"_PID": 2}, SENDER_PID=None)
        run.record("ready").manager("started")
        run.exit("forced", {"_PID": run.pid + 1}, SENDER_PID=None)
        run.stopping(True).exit("timeout", {"_PID": run.pid + 2}).exit()
        run.exit("failed", {"_PID": 3}, SENDER_PID=None).end()
        self.expect(verdict="clean")

    def test_a_tool_that_a_plain_service_ran_does_not_give_the_verdict(self):
        run = self.service().start().exit("failed", SENDER_PID=None, REASON="error")
        self.host.now += SECOND
        run.stopping().end()
        self.expect(verdict="clean", reason=None)

    def test_an_entry_with_a_field_twice_is_dropped(self):
        self.service().start(True).stopping(True).exit(["clean", "forced"]).end()
        self.service("other").manager("started", UNIT=["other.service", "web.service"])
        self.expect(unit="web.service", verdict="unknown")

    def test_shutdowns_and_suppressions_cannot_be_faked(self):
        run = self.service().start()
        self.host.log(**self.OTHER, MESSAGE_ID=IDS["shutdown"])
        self.host.log(**self.OTHER, MESSAGE_ID=IDS["started"], UNIT="shutdown.target", JOB_ID=1)
        self.host.log(**self.OTHER, MESSAGE_ID=IDS["dropped"], N_DROPPED=7,
                      MESSAGE="Suppressed 7 messages from web.service")
        run.stopping().end()
        self.expect(trigger="stop", suppressed=0)

    def test_one_host_does_not_speak_for_another(self):
        run, other = self.service().start().stopping(), Host("beta")
        twin = Run(other, "web")
        twin.id = run.id
        twin.end("timeout")
        run.end()
        store(self.folder / "beta.journal", other.data())
        self.assertEqual({run["host"]: run["verdict"] for run in self.runs()},
                         {"alpha": "clean", "beta": "timeout"})


class Selection(Case):
    def test_units_by_name_and_glob(self):
        for name in ("web", "web-2", "db@a\\x2db", "db@c", "org.example.App"):
            self.service(name).whole()
        for words, count in ((["web"], 1), (["web.service"], 1), (["web*"], 2), (["*.service"], 5),
                             (["db@*"], 2), (["db@a\\x2db"], 1), (["org.example.App"], 1),
                             (["-u", "web", "--", "db@[c]"], 2), (["web", "w?b"], 1), (["we"], 0)):
            with self.subTest(words):
                self.assertEqual(list(map(len, self.column("hooks", *words))), [1] * count)

    def test_names_as_users_type_them(self):
        for name in ("NetworkManager", "db@a", "db@b", "web", "Web"):
            self.service(name).whole()
        for words, names in (("networkmanager", ["NetworkManager"]), ("web.SERVICE", ["web"]),
                             ("network* Web", ["NetworkManager", "Web"]), ("-n1 DB@a", ["db@a"]),
                             ("web.*", ["web"]), ("db@", ["db@a", "db@b"]),
                             ("db@.service", ["db@a", "db@b"])):
            with self.subTest(words):
                self.assertEqual(self.column("unit", *words.split()),
                                 [f"{name}.service" for name in names])

    def test_boots(self):
        boots = []
        for name in "abc":
            self.host.reboot()
            boots.append(self.host.boot)
            self.service(name).whole()
        for words, names in (("-b", "c"), ("-b 0", "c"), ("-b -1", "b"), ("-b-2", "a"),
                             ("-b 1", "a"), ("--boot=-1", "b"), ("--boot -1", "b"),
                             ("-b all", "abc"), ("-b c", "c"),
                             (f"-b {boots[0].upper()}", "a"), (f"-b {boots[0]}+1", "b")):
            with self.subTest(words):
                self.assertEqual("".join(u[0] for u in self.column("unit", *words.split())), names)
        result = audit("-D", self.folder, "-b", "-3")
        self.assertEqual((result.returncode, "no such boot" in result.stderr), (2, True))

    def test_each_host_of_a_fleet_has_its_own_boots_and_clock(self):
        hosts = [Host("alpha"), Host("beta", EPOCH - 3600 * SECOND)]
        for host in hosts:
            Run(host, "before").whole()
            host.reboot()
            Run(host, "after").whole()
        store(self.folder / "all.journal", b"".join(host.data() for host in hosts))
        self.assertEqual(self.column("unit", "-b", "-1"), 2 * ["before.service"])
        self.assertEqual(self.column("host"), ["beta", "beta", "alpha", "alpha"])
        self.assertEqual(self.column("host", "-n", "2"), ["alpha", "alpha"])
        self.assertEqual(self.column("host", "--until", f"@{EPOCH // SECOND}"), ["beta", "beta"])

    def test_one_run_by_its_id(self):
        wanted = [self.service().whole() for _ in range(3)][1]
        for text in (wanted.id, wanted.id[:6], wanted.id[:8].upper()):
            self.assertEqual(self.runs("--invocation", text), self.runs()[1:2])

    def test_counts(self):
        ids = [self.service().whole().id for _ in range(12)]
        for words, expected in (("-n", ids[2:]), ("-n3", ids[9:]), ("-n 3 -r", ids[:8:-1]),
                                ("-n all", ids), ("--lines=0", []), ("-n web", ids[2:]),
                                ("-I", ids[11:]), ("-n 99", ids)):
            with self.subTest(words):
                self.assertEqual(self.column("invocation", *words.split()), expected)

    def test_the_last_run_is_the_last_that_stopped(self):
        stopped = self.service().whole()
        self.service().start()
        self.expect("--last", invocation=stopped.id)

    def overlap_runs(self, chance):
        """Writes 150 runs, a step at a time in any order, across several files."""
        def steps(run):
            yield run.start(True)
            yield run.stopping(True)
            for number in range(chance.choice((0, 1, 40))):
                run.hook(f"hook {number}", 200)
            yield run.exit(chance.choice(("clean", "forced")))
            yield run.end(job=chance.choice(("stop", "restart")))

        waiting = [steps(self.service(f"unit-{number}")) for number in range(150)]
        while len(waiting) > 3:
            run = chance.choice(waiting[:8])
            if next(run, None) is None:
                waiting.remove(run)
            self.host.now += chance.choice((0, 0, 3 * SECOND))
            if chance.random() < 0.01:
                self.save()

    def test_a_run_is_the_same_however_it_is_found(self):
        chance = random.Random(4)
        self.overlap_runs(chance)
        everything = self.runs()
        ended = [run for run in everything if run["ended_usec"]]
        for count in (1, 2, 10, 77):
            self.assertEqual(self.runs("-n", count), everything[-count:])
        self.assertEqual(self.runs("unit-*"), everything)
        for _ in range(12):
            first, last = sorted(chance.sample(range(len(ended) - 10), 2))
            window = ("--since", f"@{ended[first]['ended_usec']}us",
                      "--until", f"@{ended[last]['ended_usec']}us")
            self.assertEqual(self.runs(*window), ended[first:last + 1])
            self.assertEqual(self.runs(*window, "-n2"), ended[last - 1:last + 1])


if __name__ == "__main__":
    harness.main()
