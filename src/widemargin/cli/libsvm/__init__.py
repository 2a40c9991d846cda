"""svm-train, svm-predict, svm-scale and svm-grid: the LIBSVM tools, with their flags and result lines."""
