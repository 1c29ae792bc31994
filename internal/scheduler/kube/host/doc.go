// Package host builds kube-scheduler, and replaces some of its parts so that members go through [Hooks].
//
// The packages under kube are the only ones that use kube-scheduler's internals, which are in k8s.io/kubernetes and change from release
// to release. Whatever they assume and the compiler cannot check has a test in an assumptions_test.go or a surface_test.go. After an
// upgrade of Kubernetes, start there.
package host
