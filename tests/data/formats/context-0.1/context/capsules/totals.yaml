capsule_id: inv-20260220-totals
status: resolved
