package page_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster/fixture"
)

func TestUpdatesKeepFocusScrollAndTyping(t *testing.T) {
	e := parallel(t)
	first := e.addGated("sweep-00")
	for i := 1; i < 40; i++ {
		e.addGated(fmt.Sprintf("sweep-%02d", i))
	}
	tab := e.open(e.startUI("-n", e.Namespace).address, "line")
	tab.counts("tbody tr", 40)

	tab.pressSlash()
	tab.press("swep" + kb.ArrowLeft)
	tab.sees("#list", "No job in this state matches")
	tab.press("e")
	tab.counts("tbody tr", 40)
	e.addGated("sweep-40")
	tab.counts("tbody tr", 41)
	tab.awaitValue(`[document.activeElement.id, document.activeElement.value, document.activeElement.selectionStart]`, "^q,sweep,4$")

	tab.run(`scrollTo(0, 400); window.link = document.querySelectorAll("tbody a")[20]; link.focus(); window.place = link.getBoundingClientRect().top`)
	e.DeleteAndWait(first)
	e.addGated("sweep-41")
	tab.sees("tbody", "^pod/sweep-01 .* pod/sweep-41 ")
	tab.holds(`document.activeElement === link && link.innerText === "pod/sweep-20"`)
	tab.holds(`scrollY > 300 && Math.abs(link.getBoundingClientRect().top - place) < 2`)
}

func TestAddressKeepsViewFiltersAndPage(t *testing.T) {
	e := parallel(t)
	for i := range 103 {
		e.addGated(fmt.Sprintf("trial-%03d", i))
	}
	tab := e.open(e.startUI("-n", e.Namespace).address, "line")
	shows := func(view, filters string, rows int) {
		e.Helper()
		tab.isAt(view)
		tab.awaitValue(`[...new FormData(document.forms[0]).values()]`, "^"+filters+"$")
		tab.counts("tbody tr", rows)
	}
	tab.follow("Next")
	shows("line?page=2", ",,", 3)
	tab.pressSlash()
	tab.press("trial-01")
	shows("line?q=trial-01", "trial-01,,", 10)
	tab.run(`document.querySelector("[value=running]").click()`)
	shows("line?q=trial-01&state=running", "trial-01,,running", 0)

	tab.run("history.back()")
	shows("line?q=trial-01", "trial-01,,", 10)
	tab.run("history.back()")
	shows("line?page=2", ",,", 3)
	tab.run("history.forward()")
	shows("line?q=trial-01", "trial-01,,", 10)
	tab.run("document.body.remove(), location.reload()")
	shows("line?q=trial-01", "trial-01,,", 10)
	tab.follow("pod/trial-012")
	tab.run("history.back()")
	shows("line?q=trial-01", "trial-01,,", 10)
}

func TestKeyboardReachesAJob(t *testing.T) {
	e := parallel(t)
	tab := e.open(e.startUI("-n", "speech").address, "")
	tabTo := func(pattern string) {
		e.Helper()
		tab.press(kb.Tab)
		tab.awaitValue(`document.activeElement.name || document.activeElement.innerText`, pattern)
		tab.holds(`getComputedStyle(document.activeElement).outlineStyle === "solid"`)
	}
	tabTo("^Skip")
	tabTo("^Overview$")
	tabTo("^Line$")
	tab.press(kb.Enter)
	tab.isAt("line")
	tabTo("^Skip")
	tab.press(kb.Enter)
	tabTo("^q$")
	tabTo("^namespace$")
	tabTo("^state$")
	tab.press(kb.ArrowRight + kb.ArrowRight)
	tab.sees("tbody", "^job/transcribe")
	tabTo("^job/transcribe$")
	tab.press(kb.Enter)
	tab.sees("h1", "job/transcribe Waiting")
}

// A browser has six connections to a host.
func TestManyTabsStayLive(t *testing.T) {
	e := parallel(t)
	ui := e.startUI("-n", e.Namespace)
	var tabs []*tab
	for range 8 {
		tabs = append(tabs, e.open(ui.address, "line"))
	}
	tabs[0].sees("#list", "Nothing runs or waits")
	e.addGated("news")
	for _, tab := range tabs {
		tab.sees("#list", "pod/news")
	}
}

func TestStaleWhileTheClusterIsAway(t *testing.T) {
	e := parallel(t)
	proxy := fixture.StartProxy(t, cluster)
	e.addGated("before")
	tab := e.open(e.startUI("-n", e.Namespace, "--kubeconfig="+proxy.Kubeconfig).address, "line")
	tab.sees("#pulse", "^Live")

	outage := proxy.Refuse(func(testcluster.Request) bool { return true })
	proxy.Disconnect()
	tab.sees("#warning", "This page is stale since")
	tab.sees("#pulse", "^Stale")
	tab.sees("#list", "pod/before")
	e.addGated("meanwhile")

	outage.Lift()
	tab.sees("#list", "pod/meanwhile")
	tab.sees("#pulse", "^Live")
	tab.counts(".banner:not(:empty)", 0)
}

func TestStaleWhileThePluginIsAway(t *testing.T) {
	e := parallel(t)
	ui := e.startUI("-n", e.Namespace)
	address := e.parse(ui.address)
	// This stands for a port that ssh forwards.
	var isDown atomic.Bool
	forward := httputil.NewSingleHostReverseProxy(e.parse("http://" + address.Host))
	forward.ErrorHandler = func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) }
	tunnel := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if isDown.Load() {
			panic(http.ErrAbortHandler)
		}
		forward.ServeHTTP(w, r)
	}))
	e.Cleanup(tunnel.Close)
	tab := e.open(tunnel.URL+address.Path, "line")

	tab.allowFailedRequests()
	isDown.Store(true)
	tab.sees("#lost", "This page is stale since .* has stopped or does not answer")
	tab.sees("#pulse", "^Stale")
	e.addGated("meanwhile")
	isDown.Store(false)
	tab.sees("#list", "pod/meanwhile")
	tab.sees("#pulse", "^Live")
	tab.counts(".banner:not(:empty)", 0)

	if code := e.Terminate(ui.Process); code != 0 {
		e.Errorf("the plugin has exited with %d", code)
	}
	tab.sees("#lost", "has stopped or does not answer")
	e.startUI("--port=" + address.Port())
	tab.sees("#lost", "If you have started it again, open the new address")
	tab.sees("#list", "pod/meanwhile")
}

func TestSaysWhileNoSchedulerLeads(t *testing.T) {
	e := alone(t)
	tab := e.open(e.startUI().address, "")
	e.Terminate(scheduler.Process)
	tab.sees("#warning", "No Lockstep scheduler is leading")
	scheduler = e.StartReplica(fixture.Scheduler)
	tab.counts(".banner:not(:empty)", 0)
}
