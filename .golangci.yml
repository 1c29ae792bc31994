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
          files: ["**/internal/gang/**"]
          deny:
            - pkg: k8s.io/client-go
              desc: the rules take events and return decisions; adapters talk to the API server
            - pkg: sigs.k8s.io/controller-runtime
              desc: the rules take events and return decisions; adapters talk to the API server
            - pkg: github.com/lockstep-scheduler/lockstep/pkg
              desc: adapters import the rules, never the reverse
            - pkg: k8s.io/utils/clock
              desc: time arrives as an argument
        controller-is-small:
          files: ["**/cmd/controller/**", "**/pkg/podgroup/**", "**/internal/gang/**", "**/apis/**"]
          deny:
            - pkg: k8s.io/kubernetes
              desc: only the scheduler may depend on Kubernetes' internals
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
        path-except: ^internal/gang/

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
