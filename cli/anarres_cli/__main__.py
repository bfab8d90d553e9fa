from anarres_cli.main import main

raise SystemExit(main())
