package page_test

import (
	"regexp"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/lockstep-scheduler/lockstep/internal/inspect/page/browser"
)

const totals = `32 nvidia.com/gpu on 4 nodes 20 in use 4 of them borrowed 4 held .* 0 reserved .* 8 unschedulable .* 0 free .* 24 waited for`

func TestAdministratorSeesEachView(t *testing.T) {
	e := parallel(t)
	tab := e.open(e.startUI().address, "")
	tab.sees(".totals", totals)
	tab.sees("#openings", `Up to 4 with a limit of at most`)
	tab.sees("#front", `The line has 1 gang.* job/transcribe 24 gpu speech starts by`)
	tab.sees("#reservations", `Maintenance firmware has 2 nodes`)
	tab.counts("#scope", 0)

	tab.follow("job/transcribe")
	tab.sees("#story", `has waited for .* to start 3 pods .* used by, or held for, .*job/detector in vision.* What you can do`)
	tab.counts("#nodes .node .flag", 3)
	tab.follow("job/detector")
	tab.sees("#story", `job/detector has run for`)
	tab.sees("#runs", `16 gpu Running`)
	tab.counts("#nodes .node", 2)

	tab.visit("line")
	tab.sees("#list", `job/detector vision eyes Running 16 gpu .* ends by .* job/homework .* job/transcribe speech Waiting #1 24 gpu .* starts by .* holds room`)

	tab.visit("teams")
	tab.sees("#list", `eyes Within guarantee .* 16 in use 16 guaranteed 24 max .* speech .* 4 in use .* 24 waiting`)
	tab.follow("eyes")
	tab.counts("tbody tr", 1)

	tab.visit("racks")
	tab.sees("#map", `eyes 16 speech 4 borrowed held and idle down or cordoned .* rack-0 .* rack-1 .* Maintenance from`)
	for _, pattern := range []string{"borrowed", "held", "unschedulable"} {
		tab.counts(`.node rect[fill="url(#`+pattern+`)"]`, 1)
	}
	tab.run(`document.querySelector('.node:has([fill="url(#borrowed)"])').click()`)
	tab.sees("main", `Node gpu-\d .* job/homework speech Borrowed 4 job/transcribe speech Held 8`)
	tab.visit("racks")
	tab.follow("eyes")
	tab.counts(".node rect.faded", 2)
	tab.follow("gpu-3")
	tab.sees("dl", `State Cordoned Reservation firmware, for maintenance, .* Rack rack-1`)

	tab.visit("timeline")
	tab.sees("#timeline", `job/detector .* job/transcribe`)
	tab.counts("#timeline .run", 2)
	tab.counts("#timeline .start", 1)
	tab.counts("#timeline .window", 0)
	tab.run(`document.querySelector("[value='2d']").click()`)
	tab.counts("#timeline .window", 1)
	tab.isAt("timeline?range=2d")
}

func TestTenantSeesHerJobsAndTheTotals(t *testing.T) {
	e := parallel(t)
	e.Kubectl("create", "rolebinding", e.Namespace, "--namespace=speech", "--clusterrole=edit", "--serviceaccount="+e.Namespace+":default")
	kubeconfig, err := cluster.WriteKubeconfig(cluster.Config.Host, e.Token(e.Namespace, "default"))
	e.Must(err)
	e.Kubectl("config", "set-context", "--current", "--namespace=speech", "--kubeconfig="+kubeconfig)
	e.AwaitPlugin(kubeconfig, "job/transcribe", "queue")

	tab := e.open(e.startUI("--kubeconfig="+kubeconfig).address, "")
	tab.sees(".totals", totals)
	tab.sees("#scope", `You see the jobs of namespace speech .* Your rights leave out Teams, nodes`)
	job := tab.follow("job/transcribe")
	tab.sees("#in-the-way", `Jobs that you cannot see: 1`)
	for view, pattern := range map[string]string{
		"":                  `Nodes of your jobs gpu-0 gpu-1 gpu-2`,
		job:                 `a job of another namespace`,
		"line":              `Active 2 .* job/homework .* job/transcribe`,
		"teams":             `speech .* 4 in use .* You may not read Teams`,
		"racks":             `only what your jobs have or hold`,
		"node?name=gpu-0":   `job/transcribe speech Held 8`,
		"timeline?range=2d": `firmware .* job/homework`,
	} {
		tab.visit(view)
		tab.sees("main", pattern)
		tab.awaitValue(`document.documentElement.outerHTML.match(/vision|eyes|detector/)`, "^null$")
		tab.counts(".banner:not(:empty)", 0)
	}
}

func TestEachViewFitsATelephoneAndTurnsDark(t *testing.T) {
	e := parallel(t)
	const longName = "a-name-that-is-as-long-as-those-which-pipelines-make-0123456789abcdefghijklmnopqrstuvwxyz0123456789"
	e.addGated(longName)
	tab := e.open(e.startUI().address, "")
	job := tab.follow("job/transcribe")
	tab.visit("line?q=pipelines")
	long := tab.follow("pod/" + longName)
	// brightness is that of the green in a colour.
	const brightness = `((element, property) => Number(getComputedStyle(element)[property].match(/\d+/g)[1]))`
	const isDark = brightness + `(document.querySelector(".card"), "backgroundColor") < 60 && ` + brightness + `(document.body, "color") > 200`
	for _, view := range []string{"", "line", job, long, "teams", "racks", "node?name=gpu-0", "timeline"} {
		e.Must(browser.Narrow.Show(tab.ctx))
		tab.visit(view)
		tab.awaitValue(`document.documentElement.scrollWidth + " at " + location`, "^375 ")
		tab.holds("!(" + isDark + ")")
		e.Must(browser.Dark.Show(tab.ctx))
		tab.holds(isDark)
	}
}

func TestMessagesStayText(t *testing.T) {
	e := parallel(t)
	const markup = `<img src=x onerror="document.title='x'"><script>alert(1)</script> &amp; "'`
	pod := e.addGated("odd")
	tab := e.open(e.startUI("-n", e.Namespace).address, "line")
	tab.follow("pod/odd")
	e.EditStatus(pod, func() {
		pod.Status.Phase = corev1.PodFailed
		pod.Status.Reason = "Refused"
		pod.Status.Message = markup + " \x1b[31m \u202eend"
	})
	// It first comes as a patch, and then in a whole document.
	for range 2 {
		tab.sees("#runs", regexp.QuoteMeta(markup+" \ufffd[31m \ufffdend"))
		tab.counts("main img, main script", 0)
		tab.run(`document.body.remove(), location.reload()`)
	}
}
