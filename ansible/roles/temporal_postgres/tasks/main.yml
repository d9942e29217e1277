---
- name: Run PostgreSQL
  ansible.builtin.include_tasks: "{{ 'patroni.yml' if temporal_patroni else 'single.yml' }}"
