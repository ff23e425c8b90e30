{ global: TF_InitPlugin; local: *; };
