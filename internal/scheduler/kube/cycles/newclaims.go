package cycles

import (
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	corelisters "k8s.io/client-go/listers/core/v1"
	storagelisters "k8s.io/client-go/listers/storage/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/component-helpers/storage/volume"
	volumeutil "k8s.io/kubernetes/pkg/volume/util"
	"k8s.io/utils/ptr"
)

// NewClaims shows the volume plugins the PersistentVolumeClaims that placeholders will have. Four plugins read claims, all from one
// informer, so the made-up ones are put into its store. Their names are none that a real claim can have, and no handler hears of them.
type NewClaims struct {
	store   cache.Indexer
	volumes corelisters.PersistentVolumeLister
	classes storagelisters.StorageClassLister

	shown []*corev1.PersistentVolumeClaim
	// reserved has the volumes that name the claim which they are for. It is nil until a plan needs it.
	reserved map[types.NamespacedName]string
}

func newNewClaims(factory informers.SharedInformerFactory) NewClaims {
	return NewClaims{
		store:   factory.Core().V1().PersistentVolumeClaims().Informer().GetIndexer(),
		volumes: factory.Core().V1().PersistentVolumes().Lister(),
		classes: factory.Storage().V1().StorageClasses().Lister(),
	}
}

// Reset takes back the claims of the last plan.
func (n *NewClaims) Reset() {
	for _, claim := range n.shown {
		_ = n.store.Delete(claim) // A store's only errors are about keys.
	}
	n.shown = nil
	n.reserved = nil
}

// Exists is false for a claim that is being deleted, which will be made anew. It is safe for concurrent use.
func (n *NewClaims) Exists(name types.NamespacedName) bool {
	existing, err := corelisters.NewPersistentVolumeClaimLister(n.store).PersistentVolumeClaims(name.Namespace).Get(name.Name)
	return err == nil && existing.DeletionTimestamp == nil
}

// For returns the claim that one of a placeholder's own volumes is planned with. That is the one which its template names, if that exists,
// and otherwise a made-up one. It returns "" if the volume will be provided before the pod has a node, since nothing says where.
func (n *NewClaims) For(pod *corev1.Pod, v *corev1.Volume) string {
	template := v.Ephemeral.VolumeClaimTemplate
	name := types.NamespacedName{Namespace: pod.Namespace, Name: template.Name}
	if n.Exists(name) {
		return name.Name
	}
	claim := &corev1.PersistentVolumeClaim{Spec: template.Spec, ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: string(pod.UID) + "/" + v.Name}}
	claim.UID = types.UID(claim.Name)
	claim.Spec.VolumeName = n.reservedFor(name)
	switch class := n.classOf(claim); {
	case claim.Spec.VolumeName != "":
		metav1.SetMetaDataAnnotation(&claim.ObjectMeta, volume.AnnBindCompleted, "yes")
	case class != nil && ptr.Deref(class.VolumeBindingMode, "") == storagev1.VolumeBindingWaitForFirstConsumer:
		claim.Spec.StorageClassName = &class.Name
	default:
		return ""
	}
	_ = n.store.Add(claim) // A store's only errors are about keys.
	n.shown = append(n.shown, claim)
	return claim.Name
}

// classOf returns the StorageClass that claim will have, or nil. One that has no access mode says nothing about its volume.
func (n *NewClaims) classOf(claim *corev1.PersistentVolumeClaim) (class *storagev1.StorageClass) {
	// A lister's only error is NotFound, and it comes with nil.
	switch name := claim.Spec.StorageClassName; {
	case len(claim.Spec.AccessModes) == 0:
	case name == nil:
		class, _ = volumeutil.GetDefaultClass(n.classes)
	default:
		class, _ = n.classes.Get(*name)
	}
	return class
}

// reservedFor returns the volume that waits for the named claim, or "".
func (n *NewClaims) reservedFor(claim types.NamespacedName) string {
	if n.reserved == nil {
		n.reserved = map[types.NamespacedName]string{}
		volumes, _ := n.volumes.List(labels.Everything()) // It cannot fail.
		for _, pv := range volumes {
			if ref := pv.Spec.ClaimRef; ref != nil && ref.UID == "" {
				n.reserved[types.NamespacedName{Namespace: ref.Namespace, Name: ref.Name}] = pv.Name
			}
		}
	}
	return n.reserved[claim]
}
