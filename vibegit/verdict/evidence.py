"""Finds out what each criterion's command shows, by running it on the change and on trees made from it."""

import re
from collections.abc import Sequence
from enum import Enum, auto
from pathlib import Path

from vibegit.flow.documents.evidence import Evidence, Mutation, Proof, ProofStatus
from vibegit.flow.documents.validation import Validation
from vibegit.git.objects import Oid
from vibegit.verdict import suite_cache
from vibegit.verdict.changed_code import ChangedCode
from vibegit.verdict.check_worktree import CheckWorktree, SetupFailed, check_worktree
from vibegit.verdict.command_runs import CommandRun
from vibegit.verdict.comparison import CHECKS, Comparison
from vibegit.verdict.file_kinds import FileKind, started_by
from vibegit.verdict.languages import PROBE_EXIT_CODE
from vibegit.verdict.mutation import Mutator
from vibegit.verdict.trials import Trial
from vibegit.workspace.workspaces import CANNOT_START, Workspaces

_READS_OUTPUT = re.compile(r"(?<!\|)\|(?!\|)|\$\(|`|>")
_ABOUT_COMMENTS = re.compile(r"(?i)\b(docstrings?|(doc|code|inline) comments?|(js|java|rust|go)doc)\b")


class _Reach(Enum):
    """How far a command gets into the changed code."""

    CALLS = auto()
    LOADS = auto()
    UNKNOWN = auto()
    """It objects to the probes themselves, as one that starts with a linter may."""


def collect_evidence(
    workspaces: Workspaces, validation: Validation, base: Oid, claims: Sequence[Proof], log: Path
) -> Evidence:
    """For the tree of `validation`. Only the criterion and the command of each claim are used. Raises SetupFailed."""
    with check_worktree(workspaces, base, log) as checks:
        judge = _Judge(checks, validation)
        proofs, mutation = judge.judge([claim for claim in claims if claim.command])
    is_documented = any(proof.status is ProofStatus.PROVEN for proof in proofs.values())
    nothing = Proof(criterion="", reason="it has no command")
    return Evidence(
        tree=validation.tree,
        base_commit=base,
        base_tree=checks.base_code,
        overlaid_tree=judge.overlaid,
        criteria=tuple(proofs.get(claim.command, nothing).but(criterion=claim.criterion) for claim in claims),
        tests=validation.tests,
        code_changed=bool(judge.code.paths) and not (is_documented and judge.code.is_only_comments),
        mutation=mutation,
    )


class _Judge:
    def __init__(self, checks: CheckWorktree, validation: Validation) -> None:
        self._checks = checks
        self._tree = validation.tree
        self._old_failures = set(validation.old_failures)
        self._base_suite = suite_cache.recall(checks.workspaces, checks.base_code) or ()
        self._comparison = Comparison(checks.objects, checks.base_code, self._tree, self._base_suite)
        self.code = ChangedCode(self._comparison)
        # Where no code changed, the harness may be what the task is about.
        self._test_kinds = CHECKS if self.code.paths else (FileKind.TEST,)
        self.overlaid = self._comparison.base_with(self._test_kinds)
        self._proofs: dict[str, Proof] = {}

    def judge(self, claims: Sequence[Proof]) -> tuple[dict[str, Proof], Mutation]:
        """Goes tree by tree, so that set-up runs as seldom as it can."""
        commands = dict.fromkeys(claim.command for claim in claims)
        trials = [trial for command in commands if (trial := self._on_change(command))]
        on_base = {trial.command: self._on_base(trial) for trial in trials}
        trials = [trial for trial in trials if not on_base[trial.command].timed_out]
        if not self.code.paths or any(proof.fails for proof in self._proofs.values()):
            return self._without_code(trials, on_base), Mutation()
        about_code = {claim.command for claim in claims if not _ABOUT_COMMENTS.search(claim.criterion)}
        reach: dict[Trial, _Reach] = {}
        for trial in trials:
            fails_on_base = trial.fails_in(on_base[trial.command])
            if found := self._calls(trial):
                reach[trial] = found
            elif fails_on_base and (trial.command not in about_code or self._passes_without_code(trial)):
                self._set(trial, ProofStatus.PROVEN)
            elif self._loads_changed_code(trial):
                reach[trial] = _Reach.LOADS
            else:
                self._show_nothing(trial, "it does not run the changed code")
        return self._proofs, self._by_mutants(reach, on_base)

    def _set(
        self, trial: Trial, status: ProofStatus, reason: str = "", *, tests_the_code: bool = False
    ) -> None:
        proof = self._proofs[trial.command]
        self._proofs[trial.command] = proof.but(status=status, reason=reason, tests_the_code=tests_the_code)

    def _show_nothing(self, trial: Trial, reason: str) -> None:
        """A command that passes on the base too claims nothing about the change, so it is not held against it."""
        status = self._proofs[trial.command].status
        self._set(trial, status if status is ProofStatus.PASSING_BEFORE else ProofStatus.UNPROVEN, reason)

    def _on_change(self, command: str) -> Trial | None:
        """None unless it passes."""
        run = self._run(self._tree, command, "On the change")
        proof = Proof(criterion="", command=command, on_change=run.result.exit_code, output=run.result.output)
        new_skips = run.tests.keys() - run.passed - run.failed
        proof = proof.but(skips=bool(new_skips.difference(*(old.tests for old in self._base_suite))))
        if run.result.exit_code in CANNOT_START:
            proof = proof.but(reason="its command cannot start")
        elif self._is_red(run):
            suite_cache.rule_out_environment(self._checks, [run])
            is_flaky = not run.timed_out and not self._is_red(
                self._run(self._tree, command, "The same again")
            )
            proof = proof.but(fails=not is_flaky, reason="it is flaky" if is_flaky else "its command fails")
        elif run.tests and not run.passed:
            proof = proof.but(reason="its tests are all skipped")
        self._proofs[command] = proof if proof.reason else proof.but(output="")
        return None if proof.reason else Trial(run)

    def _is_red(self, run: CommandRun) -> bool:
        if run.passed and run.failed and not run.timed_out:
            return not run.failed <= self._old_failures
        return bool(run.failed or run.result.exit_code)

    def _on_base(self, trial: Trial) -> CommandRun:
        own_scripts = {path: self._comparison.changes[path].new for path in self._own_scripts(trial)}
        tree = self._checks.objects.edit(self.overlaid, own_scripts)
        run = trial.passing
        if tree != self._tree:
            run = self._run(tree, trial.command, "On the base, with the change's tests")
        self._proofs[trial.command] = self._proofs[trial.command].but(on_base=run.result.exit_code)
        if run.timed_out:
            self._set(trial, ProofStatus.UNPROVEN, "it timed out on the base, which shows nothing")
        elif not trial.fails_in(run):
            self._set(trial, ProofStatus.PASSING_BEFORE)
        return run

    def _own_scripts(self, trial: Trial) -> list[str]:
        """A new script whose exit code is all that the command goes by is the test, and not what is tested."""
        if _READS_OUTPUT.search(trial.command):
            return []
        changes = self._comparison.changes
        return [path for path in started_by(trial.command) if path in changes and not changes[path].old]

    def _run(self, tree: Oid, command: str, purpose: str) -> CommandRun:
        """The first of the project's checks may have run already. A later one may have needed those before it."""
        workspaces = self._checks.workspaces
        if workspaces.commands.checks[:1] == (command,) and (runs := suite_cache.recall(workspaces, tree)):
            return runs[0]
        return self._checks.run_on(tree, [command], purpose)[0]

    def _without_code(self, trials: Sequence[Trial], on_base: dict[str, CommandRun]) -> dict[str, Proof]:
        for trial in trials:
            if self.code.paths:
                self._show_nothing(trial, "it was not looked into, since another criterion fails")
            elif on_base[trial.command].result.exit_code in CANNOT_START:
                self._set(
                    trial, ProofStatus.UNPROVEN, "its command is missing on the base, which shows nothing"
                )
            elif trial.fails_in(on_base[trial.command]):
                self._set(trial, ProofStatus.PROVEN)
        return self._proofs

    def _fails_on(self, tree: Oid, trial: Trial, purpose: str) -> bool:
        try:
            return trial.fails_in(self._checks.try_on(tree, trial, purpose))
        except SetupFailed:
            return True

    def _calls(self, trial: Trial) -> _Reach | None:
        """None if it runs no changed line of a function."""
        armed = self.code.probed(armed=True)
        if armed is None or self._tests_only_itself(trial):
            return None
        try:
            run = self._checks.try_on(armed, trial, "With the changed lines made to end the process")
        except SetupFailed:
            return None
        if run.result.exit_code == PROBE_EXIT_CODE:
            return _Reach.CALLS
        if not trial.fails_in(run):
            return None
        disarmed = self.code.probed(armed=False) or self._tree
        if not self._fails_on(disarmed, trial, "With the same lines made harmless"):
            return _Reach.CALLS
        return _Reach.UNKNOWN if trial.passing.tests else None

    def _tests_only_itself(self, trial: Trial) -> bool:
        return set(self.code.paths) <= set(self._own_scripts(trial))

    def _loads_changed_code(self, trial: Trial) -> bool:
        if self._tests_only_itself(trial):
            return False
        if self.code.is_only_deleted:
            return bool(trial.passing.passed)
        return self._fails_on(self.code.unloadable(), trial, "With a syntax error in the changed files")

    def _passes_without_code(self, trial: Trial) -> bool:
        """Then it is about the change's docs and data."""
        if not self._comparison.paths(FileKind.OTHER):
            return False
        tree = self._comparison.base_with((*CHECKS, FileKind.OTHER))
        return not self._fails_on(tree, trial, "On the base, with all of the change but its code")

    def _by_mutants(self, reach: dict[Trial, _Reach], on_base: dict[str, CommandRun]) -> Mutation:
        if not reach:
            return Mutation()
        doubted = [
            trial for trial in reach if self._needs_a_mutant(trial, reach[trial], on_base[trial.command])
        ]
        loaders = [trial for trial in reach if reach[trial] is _Reach.LOADS]
        suite = suite_cache.suite_on(self._checks, self._tree)
        mutator = Mutator(self._checks, self._comparison, self.code, suite, loaders)
        mutation = mutator.run(list(reach), doubted)
        for trial in reach:
            if trial in doubted and trial.command not in mutator.catchers:
                self._show_nothing(trial, "it does not notice when the changed code is broken")
            elif trial.fails_in(on_base[trial.command]):
                self._set(trial, ProofStatus.PROVEN, tests_the_code=True)
            else:
                self._set(trial, ProofStatus.PASSING_BEFORE, tests_the_code=True)
        return mutation

    def _needs_a_mutant(self, trial: Trial, reach: _Reach, on_base: CommandRun) -> bool:
        """Only a test that calls the new code, and that the old code gives a wrong result, has shown enough."""
        if on_base.result.exit_code in CANNOT_START or reach is _Reach.UNKNOWN:
            return True
        if reach is _Reach.LOADS:
            return bool(self.code.mutants) or self.code.probed(armed=True) is not None
        if not trial.fails_in(on_base):
            return bool(self.code.mutants)
        # A function with nothing to break is an empty stub. Shell scripts have no mutants at all.
        is_shell = all(path.endswith((".sh", ".bash")) for path in self.code.paths)
        return trial.only_lacks_a_name(on_base) and not is_shell
