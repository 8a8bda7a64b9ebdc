import pytest
from internals import Loader


@pytest.fixture
def load(project):
    """Declare a catalog, if one is given, and return the model with its findings."""

    def load(yaml=None, env=None, *, secrets=False, **options):
        if yaml is not None:
            project.declare(yaml)
        return Loader.open(project.root, env, **options).project(secrets=secrets)

    return load


@pytest.fixture
def sound(load):
    """As `load`, for a catalog that must give no finding."""

    def sound(*arguments, **options):
        model = load(*arguments, **options)
        assert model.findings == ()
        return model

    return sound
