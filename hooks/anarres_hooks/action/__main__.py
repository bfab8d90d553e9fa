from anarres_hooks.action.job import main

raise SystemExit(main())
