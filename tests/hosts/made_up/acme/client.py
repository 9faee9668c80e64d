from context_lifecycle.hosts.launching import Launcher

from .install import hooks_text


class AcmeLaunch(Launcher):
    def invocation(self, folder, variables):
        return super().invocation(folder, {**variables, "ACME_HOOKS": hooks_text(self.anchor)})


LAUNCHER = AcmeLaunch
