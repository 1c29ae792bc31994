package examples

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster/fixture"
)

var (
	// A manifest's first line is a comment with the name of its file.
	manifestBlock = regexp.MustCompile("(?s)```yaml\n(?:# (\\S+)\n)?(.*?)```")
	consoleBlock  = regexp.MustCompile("(?s)```console(\n.*?)```")
	// onlyReads matches the commands that can be repeated until the cluster has caught up.
	onlyReads = regexp.MustCompile(`^kubectl (get|lockstep (queue|status|why|history))\b`)
	// timeOrSpan matches what differs between two runs, such as "19:11", "Jan 3 02:11" and "4h1m".
	timeOrSpan = regexp.MustCompile(`\b(([A-Z][a-z]{2} \d+ )?\d\d:\d\d|(\d+[dhms])+)\b`)
)

func TestRunAJobWorksAsPrintedOnMakeCluster(t *testing.T) {
	page, err := os.ReadFile(testcluster.Path("docs", "run-a-job.md"))
	fixture.Must(t, err)
	sessions := consoleBlock.FindAllStringSubmatch(string(page), -1)
	if len(sessions) == 0 {
		t.Fatal("the page has no commands")
	}

	kubeconfig, stop := startIdleCluster(t)
	defer stop()
	user := terminal{t: t, dir: t.TempDir(), kubeconfig: kubeconfig}
	fixture.Must(t, os.Symlink(testcluster.Path("examples"), filepath.Join(user.dir, "examples")))
	for _, manifest := range manifestBlock.FindAllStringSubmatch(string(page), -1) {
		user.save(manifest[1], manifest[2])
	}
	for _, session := range sessions {
		for _, step := range strings.Split(session[1], "\n$ ")[1:] {
			line, printed, _ := strings.Cut(step, "\n")
			user.expect(line, printed)
		}
	}
}

// startIdleCluster does what `make cluster` does. stop presses Ctrl-C, and checks that nothing is left behind.
func startIdleCluster(t *testing.T) (kubeconfig string, stop func()) {
	dir := t.TempDir()
	cluster := command(t, dir, "demo", "-idle")
	cluster.Stderr = t.Output()
	out, err := cluster.StdoutPipe()
	fixture.Must(t, err)
	fixture.Must(t, cluster.Start())
	for lines := bufio.NewScanner(out); kubeconfig == "" && lines.Scan(); {
		_, kubeconfig, _ = strings.Cut(lines.Text(), "export KUBECONFIG=")
	}
	if kubeconfig == "" {
		t.Fatalf("no kubeconfig was printed: %v", cluster.Wait())
	}
	return kubeconfig, func() {
		fixture.Must(t, cluster.Process.Signal(os.Interrupt))
		if err := cluster.Wait(); err != nil {
			t.Errorf("after Ctrl-C: %v", err)
		}
		requireEmpty(t, dir)
	}
}

// terminal is the reader's shell, with the variables that `make cluster` prints.
type terminal struct {
	t          *testing.T
	dir        string
	kubeconfig string
}

func (term terminal) save(name, manifest string) {
	if name == "" {
		term.t.Fatalf("this manifest does not begin with the name of its file:\n%s", manifest)
	}
	fixture.Must(term.t, os.WriteFile(filepath.Join(term.dir, name), []byte(manifest), 0o600)) //nolint:gosec // The name is from our own docs.
}

// expect runs a command line, and fails unless it prints what the page does.
func (term terminal) expect(line, printed string) {
	check := func() error {
		out, err := term.run(line)
		if err != nil {
			return fmt.Errorf("%s: %w\n%s", line, err, out)
		}
		if withoutTimes(out) != withoutTimes(printed) {
			return fmt.Errorf("%s printed:\n%s\nThe page has:\n%s", line, out, printed)
		}
		term.t.Logf("$ %s\n%s", line, out)
		return nil
	}
	if onlyReads.MatchString(line) {
		fixture.Must(term.t, testcluster.Eventually(term.t.Context(), check))
	} else {
		fixture.Must(term.t, check())
	}
}

func (term terminal) run(line string) (string, error) {
	shell := exec.CommandContext(term.t.Context(), "sh", "-c", line) //nolint:gosec // The line is from our own docs.
	shell.Dir = term.dir
	shell.Env = append(os.Environ(),
		"KUBECONFIG="+term.kubeconfig,
		"KUBECACHEDIR="+filepath.Join(term.dir, "cache"),
		"PATH="+testcluster.Path("bin")+string(os.PathListSeparator)+os.Getenv("PATH"))
	out, err := shell.CombinedOutput()
	return string(out), err
}

// withoutTimes also drops the layout, since a time's length moves columns and line breaks.
func withoutTimes(output string) string {
	words := strings.Join(strings.Fields(output), " ")
	return timeOrSpan.ReplaceAllString(words, "TIME")
}
