package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	schedulerv1 "k8s.io/kube-scheduler/config/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/yaml"

	configv1 "github.com/lockstep-scheduler/lockstep/apis/config/v1"
	"github.com/lockstep-scheduler/lockstep/pkg/podgroup"
)

const defaultSchedulerName = "lockstep"

// settings is what the controller takes from the scheduler's configuration.
type settings struct {
	podgroup.Options

	LeaseNamespace string
}

// loadOptions reads the scheduler's configuration file. With no path it returns the defaults.
func loadOptions(path string) (settings, error) {
	if path == "" {
		args, err := configv1.ParseArgs(nil)
		return settings{podgroup.Options{SchedulerNames: []string{defaultSchedulerName}, Args: args}, metav1.NamespaceSystem}, err
	}
	content, err := os.ReadFile(path) //nolint:gosec // The user names the file.
	if err != nil {
		return settings{}, fmt.Errorf("read --scheduler-config: %w", err)
	}
	options, err := parseOptions(content)
	if err != nil {
		return settings{}, fmt.Errorf("parse %s: %w", path, err)
	}
	return options, nil
}

// parseOptions takes the first arguments that it finds: the scheduler insists that all profiles agree.
func parseOptions(content []byte) (options settings, err error) {
	var config schedulerv1.KubeSchedulerConfiguration
	if err := yaml.UnmarshalStrict(content, &config); err != nil {
		return options, err
	}
	if len(config.Profiles) == 0 {
		return options, errors.New("it has no profiles")
	}
	options.LeaseNamespace = cmp.Or(config.LeaderElection.ResourceNamespace, metav1.NamespaceSystem)
	var rawArgs []byte
	for _, profile := range config.Profiles {
		options.SchedulerNames = append(options.SchedulerNames, ptr.Deref(profile.SchedulerName, corev1.DefaultSchedulerName))
		for _, plugin := range profile.PluginConfig {
			if plugin.Name == configv1.PluginName && rawArgs == nil {
				rawArgs = plugin.Args.Raw
			}
		}
	}
	options.Args, err = configv1.ParseArgs(rawArgs)
	return options, err
}
