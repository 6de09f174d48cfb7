"""Finds out what each criterion's command shows, by running it on the change and on trees made from it."""

import re
from collections.abc import Sequence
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


def collect_evidence(
    workspaces: Workspaces, validation: Validation, base: Oid, claims: Sequence[Proof], log: Path
) -> Evidence:
    """For the tree of `validation`. Only the criterion and the command of each claim are used. Raises SetupFailed."""
    with check_worktree(workspaces, base, log) as checks:
        judge = _Judge(checks, validation)
        commands = dict.fromkeys(claim.command for claim in claims if claim.command)
        proofs, mutation = judge.judge(list(commands))
    nothing = Proof(criterion="", reason="it has no command")
    return Evidence(
        tree=validation.tree,
        base_commit=base,
        base_tree=checks.base_code,
        overlaid_tree=judge.overlaid,
        criteria=tuple(proofs.get(claim.command, nothing).but(criterion=claim.criterion) for claim in claims),
        tests=validation.tests,
        code_changed=bool(judge.code.paths),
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

    def judge(self, commands: Sequence[str]) -> tuple[dict[str, Proof], Mutation]:
        """Goes tree by tree, so that set-up runs as seldom as it can."""
        trials = [trial for command in commands if (trial := self._on_change(command))]
        on_base = {trial.command: self._on_base(trial) for trial in trials}
        trials = [trial for trial in trials if not on_base[trial.command].timed_out]
        if not self.code.paths or any(proof.fails for proof in self._proofs.values()):
            return self._without_code(trials, on_base), Mutation()
        runners = [trial for trial in trials if self._runs_changed_code(trial)]
        others = [trial for trial in trials if trial not in runners]
        rest = [trial for trial in others if not self._is_about_data(trial, on_base[trial.command])]
        loaders = [trial for trial in rest if self._loads_changed_code(trial)]
        for trial in rest:
            if trial not in loaders:
                self._show_nothing(trial, "it does not run the changed code")
        return self._proofs, self._by_mutants(runners, loaders, on_base)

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
        run = (
            self._known(self._tree, command) or self._checks.run_on(self._tree, [command], "On the change")[0]
        )
        proof = Proof(criterion="", command=command, on_change=run.result.exit_code, output=run.result.output)
        only_old_failures = bool(run.passed) and bool(run.failed) and run.failed <= self._old_failures
        if run.result.exit_code in CANNOT_START:
            proof = proof.but(reason="its command cannot start")
        elif run.timed_out or ((run.failed or run.result.exit_code) and not only_old_failures):
            proof = proof.but(fails=True, reason="its command fails")
        elif run.tests and not run.passed:
            proof = proof.but(reason="its tests are all skipped")
        self._proofs[command] = proof if proof.reason else proof.but(output="")
        return None if proof.reason else Trial(run)

    def _on_base(self, trial: Trial) -> CommandRun:
        own_scripts = {path: self._comparison.changes[path].new for path in self._own_scripts(trial)}
        tree = self._checks.objects.edit(self.overlaid, own_scripts)
        run = trial.passing
        if tree != self._tree:
            run = self._checks.run_on(tree, [trial.command], "On the base, with the change's tests")[0]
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

    def _known(self, tree: Oid, command: str) -> CommandRun | None:
        """The validation has run it, if it is one of the project's checks."""
        if command not in self._checks.workspaces.commands.checks:
            return None
        runs = suite_cache.recall(self._checks.workspaces, tree) or ()
        return next((run for run in runs if run.result.command == command), None)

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

    def _runs_changed_code(self, trial: Trial) -> bool:
        armed = self.code.probed(armed=True)
        if armed is None or self._tests_only_itself(trial):
            return False
        try:
            run = self._checks.try_on(armed, trial, "With the changed lines made to end the process")
        except SetupFailed:
            return False
        if run.result.exit_code == PROBE_EXIT_CODE:
            return True
        # A linter or a checksum would object to the new text alone.
        disarmed = self.code.probed(armed=False) or self._tree
        return trial.fails_in(run) and not self._fails_on(
            disarmed, trial, "With the same lines made harmless"
        )

    def _tests_only_itself(self, trial: Trial) -> bool:
        return set(self.code.paths) <= set(self._own_scripts(trial))

    def _loads_changed_code(self, trial: Trial) -> bool:
        if self._tests_only_itself(trial):
            return False
        if self.code.is_only_deleted:
            return bool(trial.passing.passed)
        return self._fails_on(self.code.unloadable(), trial, "With a syntax error in the changed files")

    def _is_about_data(self, trial: Trial, on_base: CommandRun) -> bool:
        """It is, and is proven, if the change's docs and data make it pass without its code."""
        if not trial.fails_in(on_base) or not self._comparison.paths(FileKind.OTHER):
            return False
        tree = self._comparison.base_with((*CHECKS, FileKind.OTHER))
        if self._fails_on(tree, trial, "On the base, with all of the change but its code"):
            return False
        self._set(trial, ProofStatus.PROVEN)
        return True

    def _by_mutants(
        self, runners: Sequence[Trial], loaders: Sequence[Trial], on_base: dict[str, CommandRun]
    ) -> Mutation:
        trials = [*runners, *loaders]
        if not trials:
            return Mutation()
        doubted = [trial for trial in trials if self._needs_a_mutant(trial, on_base[trial.command], loaders)]
        suite = suite_cache.suite_on(self._checks, self._tree)
        mutator = Mutator(self._checks, self._comparison, self.code, suite, loaders)
        mutation = mutator.run(trials, doubted)
        for trial in trials:
            if trial in doubted and trial.command not in mutator.catchers:
                reason = "it still passes when the changed code is broken"
                self._show_nothing(
                    trial, reason if mutation.tried else "it was not seen to fail on broken code"
                )
            elif trial.fails_in(on_base[trial.command]):
                self._set(trial, ProofStatus.PROVEN, tests_the_code=True)
            else:
                self._set(trial, ProofStatus.PASSING_BEFORE, tests_the_code=True)
        return mutation

    def _needs_a_mutant(self, trial: Trial, on_base: CommandRun, loaders: Sequence[Trial]) -> bool:
        """Only a test that runs the new code, and that the old code gives a wrong result, has shown enough."""
        if not trial.fails_in(on_base):
            return bool(self.code.mutants)
        if on_base.result.exit_code in CANNOT_START:
            return True
        if trial.only_lacks_a_name(on_base):
            # Code that runs and has nothing to break is an empty stub, unless it is a shell script.
            is_stub = trial not in loaders and not all(
                path.endswith((".sh", ".bash")) for path in self.code.paths
            )
            return is_stub or bool(self.code.mutants or self.code.nearby_mutants)
        return trial in loaders and bool(self.code.mutants)
