"""params.yaml, typed."""

from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, Self
from zoneinfo import available_timezones

from cronsim import CronSim, CronSimError
from pydantic import BeforeValidator, Field, field_validator, model_validator

from minefire.calibration.settings import ConfirmationSettings
from minefire.core.bundle import Precision
from minefire.core.errors import MinefireError
from minefire.core.settings import Settings, read_yaml, validated
from minefire.data.settings import DEFAULT_CLASSES, DataSettings
from minefire.fleet.settings import FleetSettings
from minefire.models.catalogue import recipe_for
from minefire.models.recipe import Recipe
from minefire.registry.settings import GateSettings, RegistrySettings
from minefire.studies.plan import variants
from minefire.studies.settings import StudySettings
from minefire.studies.tables import TABLES, Study
from minefire.verifier.settings import VerifierSettings

DEMO_SUFFIX = "-demo"

# `capan:` with nothing after it is null in YAML, and means the default recipe.
Overrides = Annotated[dict[str, Any], BeforeValidator(lambda changes: {} if changes is None else changes)]


class DemoSettings(Settings):
    """`demo:`, the generated scenes."""

    images: int = Field(0, ge=0, le=100_000)
    seed: int = Field(0, ge=0)


class TrainingSettings(Settings):
    """`training:`, what all candidates share."""

    from_champion: bool
    processes: int = Field(1, ge=1, le=64)


class ExportSettings(Settings):
    """`export:`, the precisions to try."""

    precisions: tuple[Precision, ...] = ("fp32", "fp16", "int8")


class AlarmSettings(Settings):
    """`alarms:`, what the bundles tell the nodes."""

    classes: dict[str, bool] = Field({}, description="Whether each class raises an alarm")


class RetrainingSettings(Settings):
    """`retraining:`, the schedule and retries."""

    cron: str | None = None
    timezone: str = "UTC"
    retries: int = Field(3, ge=0, le=100)
    retry_seconds: float = Field(30, ge=0)

    @field_validator("cron")
    @classmethod
    def _is_cron(cls, cron: str | None) -> str | None:
        if cron is not None:
            try:
                if len(cron.split()) != 5:
                    raise CronSimError("Wrong number of fields")
                CronSim(cron, datetime.now())
            except CronSimError as error:
                raise ValueError(f"{error}. Write minute, hour, day, month and weekday: 0 2 * * *") from None
        return cron

    @field_validator("timezone")
    @classmethod
    def _is_zone(cls, timezone: str) -> str:
        if timezone != "UTC" and timezone not in available_timezones():
            raise ValueError("not a time zone name such as Australia/Perth")
        return timezone


class WorkerSettings(Settings):
    """`workers:`, training on other machines."""

    spread: bool = False
    gpu_models: tuple[str, ...] = ()


class Params(Settings):
    """All of params.yaml. The sections that dvc.yaml names have no default, because DVC needs them."""

    data: DataSettings
    demo: DemoSettings
    candidates: dict[str, Overrides] = Field(min_length=1)
    training: TrainingSettings
    export: ExportSettings
    verifier: VerifierSettings = VerifierSettings()
    confirmation: ConfirmationSettings = ConfirmationSettings()
    alarms: AlarmSettings = AlarmSettings()
    gate: GateSettings = GateSettings()
    registry: RegistrySettings
    run_studies: tuple[Study, ...]
    studies: StudySettings
    retraining: RetrainingSettings = RetrainingSettings()
    workers: WorkerSettings = WorkerSettings()
    fleet: FleetSettings = FleetSettings()

    @property
    def generates_scenes(self) -> bool:
        return not self.data.sources and self.demo.images > 0

    @property
    def quiet_classes(self) -> tuple[str, ...]:
        return tuple(name for name in self.data.classes if not self.alarms.classes.get(name, True))

    def recipe(self, model: str) -> Recipe:
        return recipe_for(model, **self.candidates[model])

    @field_validator("candidates", "studies", "workers")
    @classmethod
    def _name_real_recipes(cls, section: Any) -> Any:
        try:
            if isinstance(section, StudySettings):
                for study in TABLES:
                    variants(study, section)
            elif isinstance(section, WorkerSettings):
                for model in section.gpu_models:
                    recipe_for(model)
            else:
                for model, changes in section.items():
                    recipe_for(model, **changes)
        except MinefireError as error:
            raise ValueError(error) from None
        return section

    @model_validator(mode="after")
    def _says_which_classes_alarm(self) -> Self:
        for name in self.data.classes:
            if name.casefold() not in DEFAULT_CLASSES and name not in self.alarms.classes:
                raise ValueError(
                    f"say whether {name} raises an alarm: "
                    f"add `alarms: {{classes: {{{name}: false}}}}`, or true"
                )
        if unknown := sorted(self.alarms.classes.keys() - set(self.data.classes)):
            raise ValueError(f"alarms.classes: {unknown[0]!r} is not in data.classes")
        if self.quiet_classes == self.data.classes:
            raise ValueError("alarms.classes: at least one class must raise an alarm")
        return self

    @model_validator(mode="after")
    def _keeps_generated_scenes_apart(self) -> Self:
        if self.generates_scenes and not self.registry.name.endswith(DEMO_SUFFIX):
            raise ValueError(
                f"data.sources is empty, so this would train on generated scenes. To keep such a model "
                f"from real nodes, registry.name must end in `{DEMO_SUFFIX}`"
            )
        return self


def load_params(file: Path) -> Params:
    return validated(Params, read_yaml(file), file)
