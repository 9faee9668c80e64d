capsule_id: inv-20260110-totals
status: active
current_blocker: Long forgotten
