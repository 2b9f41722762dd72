from tests.support.provider_suite import *  # noqa: F403
