from tests.support.hosted import host, rig

__all__ = ["host", "rig"]
