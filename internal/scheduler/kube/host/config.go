package host

import (
	"fmt"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"

	configv1 "github.com/lockstep-scheduler/lockstep/apis/config/v1"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/kube/cycles"
)

// readProfiles returns the plugin's arguments and the scheduler names. All profiles share one set
// of gangs and one queue, so they must agree.
func readProfiles(profiles []config.KubeSchedulerProfile) (*configv1.LockstepArgs, sets.Set[string], error) {
	var shared *configv1.LockstepArgs
	names := sets.New[string]()
	for _, profile := range profiles {
		var raw []byte
		for _, pc := range profile.PluginConfig {
			if unknown, ok := pc.Args.(*runtime.Unknown); ok && pc.Name == configv1.PluginName {
				raw = unknown.Raw
			} else if ok && !enables(profile, pc.Name) {
				return nil, nil, fmt.Errorf("profile %s has arguments for plugin %s, which it does not enable", profile.SchedulerName, pc.Name)
			}
		}
		args, err := configv1.ParseArgs(raw)
		if err != nil {
			return nil, nil, fmt.Errorf("profile %s: %w", profile.SchedulerName, err)
		}
		if shared != nil && !reflect.DeepEqual(shared, args) {
			return nil, nil, fmt.Errorf("profile %s: the arguments of plugin %s must be the same in every profile", profile.SchedulerName, configv1.PluginName)
		}
		shared = args
		names.Insert(profile.SchedulerName)
	}
	return shared, names, nil
}

// enables catches a misspelt plugin name, whose arguments kube-scheduler would ignore.
func enables(profile config.KubeSchedulerProfile, name string) bool {
	return profile.Plugins != nil && (slices.Contains(profile.Plugins.Names(), name) || cycles.NamesOf(profile.Plugins.MultiPoint).Has(name))
}

// checkPlugins refuses a profile in which some hook of the plugin would not be called.
func checkPlugins(p *config.Plugins) error {
	for _, set := range []config.PluginSet{p.PreEnqueue, p.QueueSort, p.PreFilter, p.Filter} {
		if !cycles.NamesOf(set).Has(configv1.PluginName) {
			return fmt.Errorf("plugin %s must be enabled under multiPoint and disabled nowhere; start from config/scheduler.yaml", configv1.PluginName)
		}
	}
	return nil
}
