capsule_id: ""
status: active
