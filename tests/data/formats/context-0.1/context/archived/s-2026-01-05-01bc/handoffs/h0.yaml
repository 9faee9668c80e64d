handoff_id: h0
lease:
  max_tool_calls: 999
