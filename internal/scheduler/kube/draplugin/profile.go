package draplugin

import (
	"reflect"

	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	"k8s.io/kubernetes/pkg/scheduler/apis/config"
)

// Install returns a copy of profile that names this plugin wherever it named Kubernetes' own.
func Install(profile config.KubeSchedulerProfile) config.KubeSchedulerProfile {
	return renamePlugin(profile, names.DynamicResources, Name)
}

// Uninstall undoes [Install], so that a profile can be shown as its user would write it.
func Uninstall(profile config.KubeSchedulerProfile) config.KubeSchedulerProfile {
	return renamePlugin(profile, Name, names.DynamicResources)
}

// renamePlugin returns a copy of profile that says to wherever it said from.
func renamePlugin(profile config.KubeSchedulerProfile, from, to string) config.KubeSchedulerProfile {
	profile = *profile.DeepCopy()
	rename := func(name *string) {
		if *name == from {
			*name = to
		}
	}
	for i := range profile.PluginConfig {
		rename(&profile.PluginConfig[i].Name)
	}
	if profile.Plugins == nil {
		return profile
	}
	for _, field := range reflect.ValueOf(profile.Plugins).Elem().Fields() {
		set, _ := reflect.TypeAssert[config.PluginSet](field)
		for _, plugins := range [][]config.Plugin{set.Enabled, set.Disabled} {
			for i := range plugins {
				rename(&plugins[i].Name)
			}
		}
	}
	return profile
}
