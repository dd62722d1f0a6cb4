"""The shortest way from any state of the window to the answer of each job."""

from collections.abc import Callable
from pathlib import Path

from inspector.conversion.work import Ability
from inspector.passes import fold_batch_norm
from ui.actions.work.exports import Exports
from ui.actions.work.opening import Opening
from ui.state import stepping
from ui.state.workspace import Workspace


class Jobs:
    """A job takes the files that it is given, or else the model that is being converted, or else asks."""

    def __init__(
        self, workspace: Workspace, opening: Opening, exports: Exports, show_folds: Callable[[], object]
    ) -> None:
        self._workspace, self._opening, self._exports, self._show_folds = workspace, opening, exports, show_folds

    @property
    def by_command(self) -> dict[str, Callable[..., None]]:
        return {"job_folds": self.check_folds, "job_export": self.convert, "job_compare": self.compare}

    def check_folds(self, model: Path | None = None) -> None:
        self._with_a_model(model, "The model whose folds to check", self._go_to_the_folds)

    def convert(self, model: Path | None = None) -> None:
        self._with_a_model(model, "The model to convert", lambda: self._exports.model(finishes=True))

    def compare(self, source: Path | None = None, converted: Path | None = None) -> None:
        source = source or self._opening.ask_for_model("First the source model", takes_projects=False)
        if source and (converted := converted or self._opening.ask_for_converted(source, "Now its conversion")):
            self._opening.open(source, converted)

    def _with_a_model(self, model: Path | None, question: str, job: Callable[[], object]) -> None:
        def start() -> None:
            if self._is_converting:
                job()
            else:
                self._workspace.said.emit("This job needs a source model with its weights.")

        if model is None and self._is_converting:
            job()
        elif model := model or self._opening.ask_for_model(question):
            self._opening.open(model, then=start)

    @property
    def _is_converting(self) -> bool:
        return self._workspace.can(Ability.CONVERT) and self._workspace.can(Ability.RUN)

    def _go_to_the_folds(self) -> None:
        workspace, action = self._workspace, fold_batch_norm.PASS
        assert workspace.work and workspace.passes
        taken = [step for step in workspace.work.steps if step.action is action and not step.skipped]
        if taken:
            workspace.show_step(taken[0], then=self._show_folds)
        elif action in workspace.passes.upcoming:
            stepping.run_up_to(workspace, workspace.passes.upcoming.index(action), self._show_folds)
        else:
            workspace.said.emit(f"{action.title} was left out. Passes > Arrange the passes brings it back.")
