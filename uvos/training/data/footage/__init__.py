"""Generated clips that look like users' footage: poles, trails, shores and lab benches."""
