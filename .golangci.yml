version: "2"

run:
  timeout: 30m

linters:
  default: standard
  enable:
    - depguard
    - errorlint
    - exhaustive
    - forbidigo
    - gocritic
    - gocyclo
    - gosec
    - misspell
    - modernize
    - nilerr
    - nolintlint
    - revive
    - unparam
  settings:
    depguard:
      rules:
        rules-are-pure:
          files: ["**/internal/gang/**", "**/internal/scheduler/hold/**", "**/internal/scheduler/placement/pack/**", "**/internal/scheduler/order/**", "**/internal/scheduler/rights/**", "**/internal/scheduler/share/**", "**/internal/scheduler/calendar/**", "**/internal/scheduler/runlimit/**", "**/internal/scheduler/clearance/**", "**/internal/scheduler/overview/**", "**/internal/scheduler/warning/**", "**/internal/scheduler/report/**", "**/internal/scheduler/loop/**", "**/internal/scheduler/plan/**", "**/internal/scheduler/queue/**", "**/internal/workload/**", "**/internal/inspect/view/**"]
          deny:
            - pkg: k8s.io/client-go
              desc: the rules take events and return decisions; adapters talk to the API server
            - pkg: sigs.k8s.io/controller-runtime
              desc: the rules take events and return decisions; adapters talk to the API server
            - pkg: github.com/lockstep-scheduler/lockstep/pkg
              desc: adapters import the rules, never the reverse
            - pkg: k8s.io/utils/clock
              desc: time arrives as an argument
        rules-know-no-kind:
          files: ["**/internal/gang/*.go", "**/internal/scheduler/hold/**", "**/internal/scheduler/plan/**", "**/internal/scheduler/queue/**", "!$test"]
          deny:
            - pkg: github.com/lockstep-scheduler/lockstep/apis/lockstep
              desc: only internal/gang/source turns kinds into groups
        planner-is-a-function:
          files: ["**/internal/scheduler/placement/**", "**/internal/scheduler/kube/cycles/**", "!$test"]
          deny:
            - pkg: github.com/lockstep-scheduler/lockstep/internal/scheduler/queue
              desc: the planner knows of the queue only what a request says
            - pkg: github.com/lockstep-scheduler/lockstep/internal/scheduler/kube/host
              desc: the planner runs plugins through kube/cycles
            - pkg: k8s.io/client-go/kubernetes
              desc: the planner writes nothing
        reporting-only-reads:
          files: ["**/internal/scheduler/queue/**", "!$test"]
          deny:
            - pkg: github.com/lockstep-scheduler/lockstep/internal/scheduler/report
              desc: the reporter reads the queue's snapshots, never the reverse
        plugin-is-a-client:
          files: ["**/internal/inspect/**", "**/cmd/kubectl-lockstep/**"]
          deny:
            - pkg: github.com/lockstep-scheduler/lockstep/internal/scheduler
              desc: the plugin reads API objects, and does not link the scheduler
            - pkg: github.com/lockstep-scheduler/lockstep/pkg/coscheduling
              desc: the plugin reads API objects, and does not link the scheduler
        internals-in-one-place:
          files: ["**/apis/**", "**/cmd/**", "**/pkg/**", "**/internal/**", "!**/internal/scheduler/kube/**", "!$test"]
          deny:
            - pkg: k8s.io/kubernetes
              desc: only internal/scheduler/kube may depend on kube-scheduler's internals
    exhaustive:
      default-signifies-exhaustive: true
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^time\.(Now|Since|Until|Sleep|After|AfterFunc|Tick|NewTimer|NewTicker)$
          msg: time arrives as an argument
    gocyclo:
      min-complexity: 15
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    rules:
      - linters: [forbidigo]
        path-except: ^internal/(gang|workload|inspect/view|scheduler/(calendar|clearance|hold|loop|order|overview|plan|placement|queue|report|rights|runlimit|share|warning))/
      - linters: [forbidigo]
        path: ^internal/scheduler/placement/.*_test\.go

formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes: [github.com/lockstep-scheduler/lockstep]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
