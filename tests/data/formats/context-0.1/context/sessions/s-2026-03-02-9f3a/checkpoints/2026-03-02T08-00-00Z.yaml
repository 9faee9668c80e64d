orchestrator: {}
operator_summary: Export half done
lineage_id: export
