---
# From 2.19 a template keeps its result's type, which dynamic config needs: Temporal tells 2 from 2.0 and "2".
requires_ansible: ">=2.19.0"
