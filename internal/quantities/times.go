package quantities

import corev1 "k8s.io/api/core/v1"

// Times returns a new list with n times each amount.
func Times(list corev1.ResourceList, n int) corev1.ResourceList {
	product := corev1.ResourceList{}
	for name, amount := range list {
		amount = amount.DeepCopy()
		amount.Mul(int64(n))
		product[name] = amount
	}
	return product
}
