"""Study files, planning, Ray Tune, MLflow, Optuna and the command line."""
