"""`--sandbox`: a lease's scope, enforced by the kernel."""
